"""This package holds the widgets that the three modules share."""
