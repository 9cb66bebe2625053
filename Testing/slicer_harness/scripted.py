"""Stands in for slicer.ScriptedLoadableModule, which needs the desktop application."""

import importlib
import sys
import unittest

import slicer


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        """The real one adds the developer's Reload buttons."""

    def onReload(self):
        """As slicer.util.reloadScriptedModule: only the module's own file is read again."""
        name = type(self).__name__
        del sys.modules[self.__module__]
        module = importlib.import_module(self.__module__)
        self.cleanup()
        setattr(slicer.modules, name, getattr(module, name)(self.parent))
        getattr(slicer.modules, name).setup()


class ScriptedLoadableModuleLogic:
    def __init__(self):
        self.moduleName = type(self).__name__.removesuffix("Logic")

    def getParameterNode(self):
        node = slicer.mrmlScene.GetSingletonNode(self.moduleName, "vtkMRMLScriptedModuleNode")
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(self.moduleName)
            node.SetName(self.moduleName)
            slicer.mrmlScene.AddNode(node)
        return node


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message):
        slicer.util.delayDisplay(message, 100)

    def runTest(self):
        """As Slicer's: every method with "test" in its name."""
        for name in dir(self):
            if "test" in name and callable(getattr(self, name)):
                self.setUp()
                getattr(self, name)()
                self.tearDown()


class ModuleDescription:
    """The properties of qSlicerScriptedLoadableModule."""

    __slots__ = ("acknowledgementText", "categories", "contributors", "dependencies", "helpText", "title")
