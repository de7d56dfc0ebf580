"""A stand-in for 3D Slicer 5, which loads, names and saves markups as Slicer's source does."""

import json
import re
import shutil
import zipfile
import zlib
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element, ElementTree, SubElement


@dataclass(eq=False)
class Node:
    name: str
    markup: dict
    modified: bool = False
    references: dict = field(default_factory=dict)

    def move(self, center, side=None):
        self.markup["center"] = self.markup["controlPoints"][0]["position"] = list(map(float, center))
        self.markup["size"] = [side] * 3 if side else self.markup["size"]
        self.modified = True
        return self


class Session:
    """On Windows, Slicer cuts a file's name to 50 characters."""

    def __init__(self, cut=lambda name: name):
        self.nodes = []
        self.volumes = []
        self.masks = {}
        self._cut = cut

    def show(self, name, series_uid=""):
        self.volumes.append((name, series_uid))
        return self

    def load(self, path):
        for markup in json.loads(Path(path).read_text())["markups"]:
            self.nodes.append(Node(markup.pop("name", Path(path).name.removesuffix(".mrk.json")), markup))
        return self

    def add(self, center, side, volume=1):
        taken = sum(bool(re.fullmatch(r"R(_\d+)?", node.name)) for node in self.nodes)
        name = f"R_{taken}" if taken else "R"
        point = {"label": f"{name}-1", "description": "", "associatedNodeID": f"vtkMRMLScalarVolumeNode{volume}"}
        markup = {"type": "ROI", "coordinateSystem": "LPS", "labelFormat": "%N-%d", "controlPoints": [point]}
        self.nodes.append(Node(name, markup).move(center, side))
        return self.nodes[-1]

    def clone(self, node):
        self.nodes.append(Node(f"{node.name} Copy", deepcopy(node.markup), modified=True))
        return self.nodes[-1]

    def file_name(self, node):
        return self._cut(re.sub(r"[^A-Za-z0-9 \-_.()$!~#'%^{}]", "", node.name).strip()) + ".mrk.json"

    def save(self, folder, scene="2025-03-14-Scene.mrml", everything=False, data=""):
        """The Save dialog ticks the scene and the modified nodes."""
        Path(folder, data).mkdir(parents=True, exist_ok=True)
        for node in self.nodes:
            if node.modified or everything:
                node.markup["controlPoints"][0]["id"] = "1"
                Path(folder, data, self.file_name(node)).write_text(json.dumps({"markups": [node.markup]}))
                node.modified = False
        for name, path in self.masks.items():
            shutil.copy(path, Path(folder, data, f"{name}.seg.nrrd"))
        if scene:
            ElementTree(self._scene(data)).write(Path(folder, scene), encoding="UTF-8", xml_declaration=True)
        return folder

    def save_bundle(self, folder, name="2025-03-14-Scene"):
        self.save(f"bundled/{name}", f"{name}.mrml", everything=True, data="Data/")
        Path(folder).mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(Path(folder, f"{name}.mrb"), "w", zipfile.ZIP_DEFLATED) as bundle:
            for path in Path("bundled").rglob("*"):
                bundle.write(path, path.relative_to("bundled"))
        shutil.rmtree("bundled")
        return folder

    def _scene(self, data):
        root = Element("MRML", version="Slicer 5.8.1")
        hierarchy = SubElement(root, "SubjectHierarchy", id="vtkMRMLSubjectHierarchyNode1")

        def stored(tag, storage_tag, key, name, file, references, **attributes):
            SubElement(root, storage_tag, id=f"{key}Storage", fileName=quote(data + file))
            roles = {"display": f"{key}Display", "storage": f"{key}Storage", **references}
            text = "".join(f"{role}:{target};" for role, target in roles.items())
            SubElement(root, tag, id=key, name=name, references=text, **attributes)

        for number, (name, series_uid) in enumerate(self.volumes, start=1):
            key = f"vtkMRMLScalarVolumeNode{number}"
            stored("Volume", "VolumeArchetypeStorage", key, name, f"{name.replace(':', '')}.nrrd", {})
            uids = f"DICOM^{series_uid}|" if series_uid else ""
            SubElement(hierarchy, "SubjectHierarchyItem", dataNode=key, uids=uids)
        for number, node in enumerate(self.nodes, start=1):
            key = f"vtkMRMLMarkupsROINode{number}"
            label_format = {"controlPointLabelFormat": node.markup.get("labelFormat", "%N-%d")}
            file = self.file_name(node)
            stored("MarkupsROI", "MarkupsROIJsonStorage", key, node.name, file, node.references, **label_format)
            SubElement(root, "MarkupsROIDisplay", id=f"{key}Display")
        for name in self.masks:
            stored("Segmentation", "SegmentationStorage", name, name, f"{name}.seg.nrrd", {})
        return root


def cut_in_the_middle(name):
    return name if len(name) <= 50 else f"{name[:20]}_{zlib.crc32(name.encode()) % 65536:04x}_{name[-24:]}"


def cut_to_a_checksum(name):
    return name if len(name) <= 25 else f"{name[:20]}_{zlib.crc32(name.encode()) % 65536:04x}"
