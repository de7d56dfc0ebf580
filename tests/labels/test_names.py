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


def test_a_lesion_of_another_organ_is_no_lung_nodule():
    assert set(map(kind_of_name, ["Thyroid nodule", "liver_tumor", "L adrenal mass", "Calcified plaque"])) == {"other"}
    assert kind_of_name("Nodule near rib") == "nodule"
    assert kind_of_name("Breast cancer metastasis") == "unknown"
