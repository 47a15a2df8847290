"""This module says what each landmark is, in the user's language."""

from functools import cache

from slicer.i18n import tr as _


@cache
def definitions() -> dict[str, tuple[str, str]]:
    """Give each symbol's name and definition."""
    return {
        "A": (_("A-point"), _("The deepest point of the maxilla's front outline, below ANS.")),
        "ANS": (_("Anterior nasal spine"), _("The front tip of the bony floor of the nose.")),
        "B": (_("B-point"), _("The deepest point of the mandible's outline, above the chin.")),
        "Me": (_("Menton"), _("The lowest point of the mandibular symphysis.")),
        "N": (_("Nasion"), _("The front end of the suture between frontal and nasal bones.")),
        "Or": (_("Orbitale"), _("The lowest point of the rim of the orbit.")),
        "Pog": (_("Pogonion"), _("The foremost point of the bony chin.")),
        "PNS": (_("Posterior nasal spine"), _("The rear tip of the hard palate.")),
        "Pn": (_("Pronasale"), _("The foremost point of the tip of the nose.")),
        "R": (_("Ramus"), _("The most convex point of the rear border of the ramus.")),
        "S": (_("Sella"), _("The centre of the pituitary fossa.")),
        "Ar": (_("Articulare"), _("Where the rear of the condyle crosses the cranial base.")),
        "Co": (_("Condylion"), _("The highest and rearmost point of the head of the condyle.")),
        "Gn": (_("Gnathion"), _("The point of the bony chin midway between Pog and Me.")),
        "Go": (_("Gonion"), _("The lowest and rearmost point of the angle of the mandible.")),
        "Po": (_("Porion"), _("The top of the external auditory meatus.")),
        "LPM": (_("Lower premolar"), _("The cusp tip of the lower second premolar.")),
        "LIT": (_("Lower incisor tip"), _("The edge of the lower central incisor.")),
        "LMT": (_("Lower molar"), _("The mesial cusp tip of the lower first molar.")),
        "UPM": (_("Upper premolar"), _("The cusp tip of the upper second premolar.")),
        "UIA": (_("Upper incisor apex"), _("The root tip of the upper central incisor.")),
        "UIT": (_("Upper incisor tip"), _("The edge of the upper central incisor.")),
        "UMT": (_("Upper molar"), _("The mesial cusp tip of the upper first molar.")),
        "LIA": (_("Lower incisor apex"), _("The root tip of the lower central incisor.")),
        "Li": (_("Labrale inferius"), _("The foremost point of the lower lip.")),
        "Ls": (_("Labrale superius"), _("The foremost point of the upper lip.")),
        "N'": (_("Soft tissue nasion"), _("The deepest point of the skin between brow and nose.")),
        "Pog'": (_("Soft tissue pogonion"), _("The foremost point of the skin of the chin.")),
        "Sn": (_("Subnasale"), _("Where the base of the nose meets the upper lip.")),
    }
