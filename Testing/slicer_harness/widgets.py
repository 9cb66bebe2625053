"""Stand-ins for CTK's and Slicer's widgets. A Q_PROPERTY in their headers is a property here; a slot is a method."""

import re

import slicer
import vtk
from PySide6 import QtCore, QtWidgets


def stored(kind, default):
    """A property that only keeps its value."""
    key = object()
    return QtCore.Property(
        kind,
        lambda self: vars(self).get(str(id(key)), default),
        lambda self, value: vars(self).update({str(id(key)): value}),
    )


def side_by_side(widget, *children):
    layout = QtWidgets.QHBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)


class ctkCollapsibleButton(QtWidgets.QWidget):
    HEADER = 26

    def __init__(self):
        super().__init__()
        self._text, self._collapsed = "", False
        self._header = QtWidgets.QPushButton(self, styleSheet="text-align: left; padding-left: 6px")
        self.setContentsMargins(0, self.HEADER, 0, 0)

    def resizeEvent(self, _event):
        self._header.setGeometry(0, 0, self.width(), self.HEADER - 4)

    def _set(self, **state):
        vars(self).update(state)
        self._header.setText(f"{'▸' if self._collapsed else '▾'} {self._text}")
        self.setMaximumHeight(self.HEADER if self._collapsed else 10_000)

    text = QtCore.Property(str, lambda self: self._text, lambda self, value: self._set(_text=value))
    collapsed = QtCore.Property(bool, lambda self: self._collapsed, lambda self, value: self._set(_collapsed=value))


class ctkPathLineEdit(QtWidgets.QWidget):
    Dirs, Files, Readable, Writable = 0x1, 0x2, 0x10, 0x20
    DontConfirmOverwrite = 0x4
    AdjustToMinimumContentsLength = 2
    currentPathChanged, validInputChanged = QtCore.Signal(str), QtCore.Signal(bool)
    filters, options, sizeAdjustPolicy = stored(int, 7), stored(int, 0), stored(int, 1)
    nameFilters = stored("QStringList", [])

    def __init__(self):
        super().__init__()
        self._edit, self._valid = None, False
        side_by_side(self, QtWidgets.QToolButton(text="..."))
        self._make_edit(True)

    def _make_edit(self, with_history):
        """As createPathLineEditWidget: the line edit is replaced, and what was connected to it is lost."""
        if self._edit:
            self._edit.setParent(None)
        self._edit, self._with_history = QtWidgets.QLineEdit(), with_history
        self._edit.textChanged.connect(self._announce)
        self.layout().insertWidget(0, self._edit)

    showHistoryButton = QtCore.Property(bool, lambda self: self._with_history, _make_edit)

    def _announce(self, path):
        """As updateHasValidInput: a path that the name filters reject, if only for its case, is not announced."""
        suffixes = re.findall(r"\*\.(\w+)", " ".join(self.nameFilters))
        pattern = "|".join(rf".*\.{suffix}?" for suffix in suffixes) or ".+"
        was_valid, self._valid = self._valid, bool(re.fullmatch(pattern, path))
        if self._valid:
            self.currentPathChanged.emit(path)
        if self._valid != was_valid:
            self.validInputChanged.emit(self._valid)

    def setCurrentPath(self, path):
        self._edit.setText(path)

    currentPath = QtCore.Property(str, lambda self: self._edit.text(), setCurrentPath)


def of_spin_box(kind, name):
    return QtCore.Property(kind, lambda self: self._box.property(name), lambda self, v: self._box.setProperty(name, v))


class ctkSliderWidget(QtWidgets.QWidget):
    valueChanged = QtCore.Signal(float)
    value, singleStep = of_spin_box(float, "value"), of_spin_box(float, "singleStep")
    minimum, maximum = of_spin_box(float, "minimum"), of_spin_box(float, "maximum")
    decimals, suffix = of_spin_box(int, "decimals"), of_spin_box(str, "suffix")

    def __init__(self):
        super().__init__()
        self._slider, self._box = QtWidgets.QSlider(QtCore.Qt.Horizontal), QtWidgets.QDoubleSpinBox()
        self._box.valueChanged.connect(self.valueChanged)
        side_by_side(self, self._slider, self._box)

    def paintEvent(self, _event):
        self._slider.setValue(round(99 * (self.value - self.minimum) / (self.maximum - self.minimum)))


class qMRMLNodeComboBox(QtWidgets.QWidget):
    currentNodeChanged, nodeActivated = QtCore.Signal(object), QtCore.Signal(object)
    nodeTypes, noneDisplay = stored("QStringList", []), stored(str, "None")
    noneEnabled, showChildNodeTypes = stored(bool, False), stored(bool, True)
    addEnabled, removeEnabled = stored(bool, True), stored(bool, True)

    def __init__(self):
        super().__init__()
        self._scene = self._node = None
        self._box = QtWidgets.QComboBox()
        self._box.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        side_by_side(self, self._box)

    def setMRMLScene(self, scene):
        self._scene = scene

        @vtk.calldata_type(vtk.VTK_OBJECT)
        def removing(_scene, _event, node):
            """As any QComboBox that loses its current row, it moves to a neighbour."""
            if node is self._node:
                nodes = [None, *self._listed()]
                self.setCurrentNode(nodes[-2] if node is nodes[-1] else nodes[nodes.index(node) + 1])

        def imported(_scene, _event):
            """Its rows are made anew, and it falls back on the last."""
            if self._node:
                self.setCurrentNode([None, *self._listed()][-1])

        tags = [
            scene.AddObserver(scene.NodeAboutToBeRemovedEvent, removing),
            scene.AddObserver(scene.EndImportEvent, imported),
        ]
        self.destroyed.connect(lambda: [scene.RemoveObserver(tag) for tag in tags])
        self.setCurrentNode(None)

    def pick(self, node):
        """Not Slicer's: the user's click on a row, which alone emits nodeActivated."""
        assert node is None or self._lists(node), f"{node.GetName()} is not offered"
        self.setCurrentNode(node)
        self.nodeActivated.emit(node)

    def _listed(self):
        return [node for node in slicer.util.getNodesByClass("vtkMRMLNode") if self._lists(node)]

    def currentNode(self):
        return self._node

    def setCurrentNode(self, node):
        assert node is None or isinstance(node, slicer.vtkMRMLNode)
        previous, self._node = self._node, node if self._lists(node) else None
        self._box.clear()
        self._box.addItem(self._node.GetName() if self._node else self.noneDisplay)
        if self._node is not previous:
            self.currentNodeChanged.emit(self._node)

    def _lists(self, node):
        if node is None or not self._scene.IsNodePresent(node) or node.GetHideFromEditors():
            return False
        return any(map(node.IsA, self.nodeTypes)) if self.showChildNodeTypes else node.GetClassName() in self.nodeTypes
