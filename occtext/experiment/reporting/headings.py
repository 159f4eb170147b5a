"""What the columns are called where people read them. The files for programs keep the ids."""

HEADINGS = {
    "text_sim": "Text similarity",
    "occ_align": "Occlusion alignment",
    "detect_rate": "Detection rate",
    "false_positive_rate": "False positives",
    "text_sim_whole": "Similarity of all text",
    "present_rate": "Object present",
    "hidden": "Ink hidden",
    "covered": "Region covered",
    "occ_align_found": "Alignment to text found",
    "n": "Samples",
    "GB": "Peak GB",
}
PUBLISHED_SUFFIX = " (published)"


def heading(column: str) -> str:
    name = column.removesuffix(PUBLISHED_SUFFIX)
    words = HEADINGS.get(name, name.replace("_", " "))
    return capitalised(words) + column.removeprefix(name)


def capitalised(text: str) -> str:
    """`str.capitalize` would lower the rest."""
    return text[:1].upper() + text[1:]
