"""Remake the pictures of slicer.md from the synthetic demo: python -m docs.make_slicer_pictures

The panel is drawn with the tests' stand-in widgets, and the views by Slicer's own libraries.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import slicer
from PIL import Image, ImageQt

from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.scans import read_scan, write_scan
from Testing.slicer_harness import application, user, views

VIEW_SIZE = 340
TAB_BAR_AND_MARGINS = 50


def save(name: str, panel, *shown: views.View) -> None:
    """The panel, with the views beside it."""
    user.settle()
    tab = panel.tabs.currentWidget()
    height = panel.tabs.y + (tab.heightForWidth(tab.width) if tab.hasHeightForWidth() else tab.sizeHint.height())
    panel.widget.window().setFixedHeight(height + TAB_BAR_AND_MARGINS)
    user.settle()
    grabbed = ImageQt.fromqpixmap(panel.widget.grab())
    sheet = Image.new(
        "RGB", (grabbed.width + VIEW_SIZE * bool(shown), max(grabbed.height, VIEW_SIZE * len(shown))), "#efefef"
    )
    sheet.paste(grabbed)
    for number, view in enumerate(shown):
        sheet.paste(Image.fromarray(view.picture()), (grabbed.width, number * VIEW_SIZE))
    sheet.save(Path(__file__).parent / "images" / f"slicer-{name}.jpg", quality=82, subsampling=0, optimize=True)


def with_a_spoilt_scan(table: Path, folder: Path) -> Path:
    first, *others = read_cases(table)[:4]
    scan = read_scan(first.images[0])
    write_scan(folder / "negative.nrrd", scan.with_voxels(scan.voxels.max() - scan.voxels))
    write_cases(folder / "cohort.csv", [*others, replace(first, id="negative", images=(folder / "negative.nrrd",))])
    return folder / "cohort.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the files here, to save building the model next time")
    arguments, app = parser.parse_args(), application.start()
    folder = arguments.folder or Path(app.temporaryPath)
    app.temporaryPath = str(folder)
    widget = user.open_module()
    panel = widget.panel
    with views.SliceView("Coronal", VIEW_SIZE) as slices, views.ThreeDView(VIEW_SIZE) as space:
        user.press(panel.tryButton)
        user.wait_for_job(panel)
        space.renderer.GetActiveCamera().SetWindowCenter(0.4, 0)  # In so small a view, make room for the legend.
        save("segment", panel, slices, space)

        user.open_tab(panel, "Build")
        user.enter_path(panel.build.outputEdit, folder / "knee.fssm")
        save("build", panel)

        user.open_tab(panel, "Explore")
        user.choose(panel.explore.byBox, "sex")
        user.tick(panel.explore.adjust.button, "size")
        user.press(panel.explore.analyseButton)
        user.wait_for_job(panel)
        panel.session.tell("")
        save("explore", panel, space)

        user.open_tab(panel, "Batch")
        user.enter_path(panel.batch.source.tableEdit, with_a_spoilt_scan(panel.build.source.path(), folder))
        user.enter_path(panel.batch.outputEdit, folder / "results")
        user.press(panel.batch.runButton)
        user.wait_for_job(panel)
        user.click_row(panel.batch.results.widget, 1)
        user.press(panel.batch.review.doubtButton)
        save("batch", panel, slices)
    widget.cleanup()
    slicer.mrmlScene.Clear()


if __name__ == "__main__":
    main()
