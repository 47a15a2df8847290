"""Everything that makes the shipped model, classifier and average face from Aariz."""
