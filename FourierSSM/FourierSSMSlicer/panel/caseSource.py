"""Choosing where cases come from."""

from pathlib import Path

from FourierSSMLib.files.inputs import existing_file

from .form import TABLES, Form, require


class CaseSource:
    """A table or a folder; with `scene`, the caller offers the scene's cases too."""

    def __init__(self, form: Form, tableKey: str, folderKey: str, folderTip: str, scene: bool = False) -> None:
        self._settings = form.session.settings
        self._kindKey, self._tableKey, self._folderKey = f"{tableKey}Source", tableKey, folderKey
        kinds = {"": "A case table", "folder": "A folder"} | ({"scene": "The scene"} if scene else {})
        self.kindBox = form.add(form.choice(self._kindKey, "Where the cases are.", kinds), "Cases from")
        tableTip = "A CSV file with the columns id, image and, where there are any, segmentation, landmarks and side."
        self.tableEdit = form.add(form.path(tableKey, tableTip, TABLES), "Table", lambda: not self.kind())
        self.folderEdit = form.add(form.path(folderKey, folderTip), "Folder", lambda: self.kind() == "folder")

    def kind(self) -> str:
        return self._settings[self._kindKey]

    def chooseTable(self, table: Path) -> None:
        self._settings[self._kindKey], self._settings[self._tableKey] = "", table

    def path(self) -> Path:
        table, folder = self._settings[self._tableKey], self._settings[self._folderKey]
        if self.kind() == "folder":
            require(folder and Path(folder).is_dir(), "Choose the folder of cases.")
            return Path(folder)
        require(table, "Choose a case table.")
        return existing_file(table)
