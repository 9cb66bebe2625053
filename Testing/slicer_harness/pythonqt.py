"""PySide6 as PythonQt shows it: properties are attributes, signals connect by signature, unknown names raise."""

import enum
import inspect
import types

from PySide6 import QtCore, QtGui, QtWidgets


def wrap(value):
    return Proxy(value) if isinstance(value, QtCore.QObject) else value


def unwrap(value):
    return value._target if isinstance(value, Proxy) else value


class Proxy:
    """One Qt object, class or method."""

    def __init__(self, target):
        object.__setattr__(self, "_target", target)

    def __call__(self, *args):
        return wrap(self._target(*map(unwrap, args)))

    def _is_property(self, name):
        return isinstance(self._target, QtCore.QObject) and self._target.metaObject().indexOfProperty(name) >= 0

    def __getattr__(self, name):
        if self._is_property(name):
            return wrap(self._target.property(name))
        member = getattr(self._target, name)
        if isinstance(member, QtCore.SignalInstance):
            raise AttributeError(f"connect {name} by its signature")
        return Proxy(member) if inspect.isroutine(member) and not isinstance(member, enum.Enum) else member

    def __setattr__(self, name, value):
        if not (self._is_property(name) and self._target.setProperty(name, unwrap(value))):
            raise AttributeError(f"cannot set {type(self._target).__name__}.{name} to {value!r}")

    def connect(self, signature, slot):
        meta = self._target.metaObject()
        declared = signature.replace("vtkMRMLNode*", "PyObject")
        index = meta.indexOfSignal(bytes(meta.normalizedSignature(declared).data()).decode())
        if index < 0:
            raise AttributeError(f"{meta.className()} has no signal {signature}")
        if not inspect.isfunction(getattr(slot, "__func__", slot)):
            raise TypeError(f"PythonQt cannot count the arguments of {slot!r}")
        count = min(meta.method(index).parameterCount(), len(inspect.signature(slot).parameters))
        signal = getattr(self._target, signature.partition("(")[0])
        return bool(signal.connect(lambda *args: slot(*map(wrap, args[:count]))))


def module_of(name, classes):
    module = types.ModuleType(name)
    vars(module).update({name: Proxy(value) for name, value in classes.items()})
    return module


def qt_module():
    sources = (QtCore, QtGui, QtWidgets)
    return module_of(
        "qt", {name: getattr(source, name) for source in sources for name in dir(source) if name[0] == "Q"}
    )
