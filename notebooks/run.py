"""Execute the notebooks and store their outputs: `uv run python notebooks/run.py [FILE...]`.

The plot of a cell whose metadata names an `image` is also saved under `docs/images`.
"""

import sys
from base64 import b64decode
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).resolve().parent
IMAGES = FOLDER.parent / "docs" / "images"


def execute(notebook: nbformat.NotebookNode) -> None:
    """Run `notebook` in a fresh kernel, leaving nothing in it that is particular to this run."""
    NotebookClient(
        notebook,
        timeout=600,
        record_timing=False,
        coalesce_streams=True,
        resources={"metadata": {"path": FOLDER}},
    ).execute()
    notebook.metadata.language_info = {"name": "python"}


def save_images(notebook: nbformat.NotebookNode) -> None:
    for cell in notebook.cells:
        if name := cell.metadata.get("image"):
            (IMAGES / name).write_bytes(b64decode(cell.outputs[-1].data["image/png"]))


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or sorted(FOLDER.glob("*.ipynb")):
        notebook = nbformat.read(path, as_version=4)
        execute(notebook)
        nbformat.write(notebook, path)
        save_images(notebook)
        print(f"Stored {path.name}")
