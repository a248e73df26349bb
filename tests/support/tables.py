"""CSV files, written as plain text."""


def cells(run, target="{}_target", position="{}_position", time="time"):
    """The headings, then a row of text for each sample."""
    headings = [time, *(form.format(joint) for form in (target, position) for joint in run["joints"])]
    rows = zip(run["time"].tolist(), run["target"].tolist(), run["position"].tolist(), strict=True)
    return [headings, *([repr(value) for value in (at, *goal, *reading)] for at, goal, reading in rows)]


def text(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def write_csv(file, run, **headings):
    file.write_text(text(cells(run, **headings)))
    return file
