"""Rewriting a Hop file's XML with PDI's tags, so that one set of converters reads both."""

from xml.etree.ElementTree import Element, SubElement

ROOTS = {"pipeline": "transformation", "workflow": "job"}
_TAGS = {
    "transform": "step",
    "transforms": "steps",
    "transform_error_handling": "step_error_handling",
    "source_transform": "source_step",
    "target_transform": "target_step",
    "default_target_transform": "default_target_step",
    "transform1": "step1",
    "transform2": "step2",
    "accept_transform_name": "accept_stepname",
    "actions": "entries",
    "action": "entry",
    "attributes_hac": "attributes_kjc",
    "sort_prefix": "prefix",
    "compress_variables": "compress_variable",
    "null_string": "nullif",
    "if_null_value": "ifnull",
}
_TYPES = {
    "TextFileInput2": "TextFileInput",
    "BlockingTransform": "BlockingStep",
    "BlockUntilTransformsFinish": "BlockUntilStepsFinish",
    "MultiMapping": "Mapping",
    "PIPELINE": "TRANS",
    "WORKFLOW": "JOB",
}
# By type, the options that Hop has moved or renamed, each with its path in PDI.
_MOVES = {
    "TextFileInput": {"file_type": "file/type", "compression": "file/compression"},
    "TextFileOutput": {"file/extension": "file/extention"},
    "XMLOutput": {"file/extension": "file/extention"},
    "JsonOutput": {
        "file/extension": "file/extention",
        "extension": "file/extention",
        "filename": "file/name",
        "fileappended": "file/append",
        "dateinfilename": "file/add_date",
        "timeinfilename": "file/add_time",
        "specifyingformat": "file/specifyformat",
        "datetimeformat": "file/date_time_format",
        "createparentfolder": "file/create_parent_folder",
        "donotopennewfileinit": "file/donotopennewfileinit",
    },
    "EnhancedJsonOutput": {"file/extension": "file/extention"},
    "CombinationLookup": {"fields/sequence": "sequence", "fields/return/last_update_field": "last_update_field"},
    "TypeExitExcelWriterStep": {"file/extension": "file/extention"},
}
_FILE_TAGS = ("name", "filemask", "exclude_filemask", "file_required", "include_subfolders")
_FILE_INPUTS = (
    "TextFileInput",
    "JsonInput",
    "ExcelInput",
    "GetFileNames",
    "GetFilesRowsCount",
    "getXMLData",
    "LoadFileInput",
    "PropertyInput",
)


def rename_as_pdi(root: Element) -> None:
    """The tags are in lower case already."""
    root.tag = ROOTS[root.tag]
    for element in root.iter():
        element.tag = _TAGS.get(element.tag, element.tag)
    for step in [*root.findall("step"), *root.findall("entries/entry")]:
        if (type := step.find("type")) is not None:
            stated = (type.text or "").replace("WriterTransform", "WriterStep")
            type.text = _TYPES.get(stated, stated)
            _rearrange(step, type)


def _rearrange(step: Element, type: Element) -> None:
    for old, new in _MOVES.get(type.text or "", {}).items():
        _move(step, old, new)
    if type.text in _FILE_INPUTS:
        _gather_files(step)
    if type.text in ("SPECIAL", "DUMMY") and step.tag == "entry":
        if step.find("start") is None:
            SubElement(step, "start").text = "Y" if type.text == "SPECIAL" else "N"
        type.text = "SPECIAL"


def _move(step: Element, old: str, new: str) -> None:
    if (found := step.find(old)) is None:
        return
    _below(step, old.split("/")[:-1]).remove(found)
    # Where a file has both, Hop reads the older one.
    if not step.findtext(new):
        for empty in step.findall(new):
            _below(step, new.split("/")[:-1]).remove(empty)
        *folders, found.tag = new.split("/")
        _below(step, folders).append(found)


def _below(element: Element, tags: list[str]) -> Element:
    for tag in tags:
        found = element.find(tag)
        element = SubElement(element, tag) if found is None else found
    return element


def _gather_files(step: Element) -> None:
    """Hop has an element for each file, and leaves out empty tags. PDI's tags are matched by their order."""
    for file in [*step.findall("files/file"), *step.findall("file")]:
        if len(file.findall("name")) == 1:
            file.extend([Element(tag) for tag in _FILE_TAGS if file.find(tag) is None])
    for files in step.findall("files"):
        step.remove(files)
        step.extend(files)
