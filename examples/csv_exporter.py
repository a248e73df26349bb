"""An exporter of your own: a table of each joint's values, for a simulator that has no encoder bias."""

import csv
import io
from pathlib import Path
from tempfile import TemporaryDirectory

from pace.export import export
from pace.extensions import Exporter
from pace.policy import load_policy
from pace.robot import load_robot

COLUMNS = ("armature", "damping", "friction", "delay")


def write_table(model):
    text = io.StringIO()
    rows = zip(model.joints, *(model[name].round(5) for name in COLUMNS), strict=True)
    csv.writer(text).writerows([("joint", *COLUMNS), *rows])
    return text.getvalue()


CSV = Exporter("csv", write_table, terms=("armature", "damping", "friction"), has_delay=True)


def main():
    fit = load_policy("demo").metadata.dynamics
    with TemporaryDirectory() as folder:
        result = export(fit, load_robot("demo"), CSV, out := Path(folder, "joints.csv"))
        print(out.read_text())
    print("not expressed:", *(loss.what for loss in result.lost))


if __name__ == "__main__":
    main()
