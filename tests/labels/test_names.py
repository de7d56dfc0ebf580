import pytest

from custom_components.labels.names import kind_of_name

NAMES = {
    "nodule": ["Lung nodule", "GTV-1", "GTVp_test_man", "Tumour", "GGO", "part-solid", "Nodule with scar", "LungMass"],
    "other": ["Lung_L", "Lungs-GTV", "PTV_tumour", "CTV60", "GTVn", "non-nodule", "Not a nodule", "SpinalCord", "LN 7"],
    "unnamed": ["Segment_1", "", "3", "ROI 2", "Reader 2", "Segmentation"],
    "unknown": ["RUL", "Anna", "Intrapulmonary lymph node", "Rundherd"],
}


@pytest.mark.parametrize("kind", NAMES)
def test_what_a_name_says(kind):
    assert {name: kind_of_name(name) for name in NAMES[kind]} == dict.fromkeys(NAMES[kind], kind)
