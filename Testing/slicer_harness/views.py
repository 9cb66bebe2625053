"""A slice view and a 3D view, drawn off screen by Slicer's own displayable managers."""

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import vtk_to_numpy


class View:
    def __init__(self, node, factory, managers, size):
        self.node, self.renderer, self.window = node, vtk.vtkRenderer(), vtk.vtkRenderWindow()
        self.window.SetOffScreenRendering(True)
        self.window.SetSize(size, size)
        self.window.AddRenderer(self.renderer)
        self._interactor = vtk.vtkRenderWindowInteractor(render_window=self.window)
        factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        for name in (*managers, "MarkupsDisplayableManager", "ColorLegendDisplayableManager"):
            if not factory.IsDisplayableManagerRegistered(f"vtkMRML{name}"):
                factory.RegisterDisplayableManager(f"vtkMRML{name}")
        self._group = slicer.vtkMRMLDisplayableManagerGroup()
        self._group.Initialize(factory, self.renderer)
        self._group.SetMRMLDisplayableNode(node)

    def picture(self):
        """(height, width, 3), top row first."""
        self.window.Render()
        grab = vtk.vtkWindowToImageFilter(input=self.window, read_front_buffer=False)
        grab.Update()
        return np.array(
            vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(*self.window.GetSize(), 3)[::-1]
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._group.SetMRMLDisplayableNode(None)
        self.window.Finalize()


def _in_scene(logic):
    logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
    logic.SetMRMLScene(slicer.mrmlScene)
    return logic


class SliceView(View):
    def __init__(self, orientation="Sagittal", size=400):
        self._logic = _in_scene(slicer.vtkMRMLSliceLogic())
        node = slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceNode")
        if node:
            self._logic.SetSliceNode(node)
        node = node or self._logic.AddSliceNode("Red")
        node.SetOrientation(orientation)
        self._logic.ResizeSliceNode(size, size)
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        super().__init__(node, factory, ("ModelSliceDisplayableManager", "SegmentationsDisplayableManager2D"), size)
        self._mapper = vtk.vtkImageMapper(color_window=255, color_level=127.5)
        actor = vtk.vtkActor2D(mapper=self._mapper)
        actor.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(actor)
        slicer.app.slice_logics.AddItem(self._logic)

    def picture(self):
        self._mapper.SetInputConnection(self._logic.GetImageDataConnection())
        return super().picture()

    def __exit__(self, *_):
        super().__exit__()
        slicer.app.slice_logics.RemoveItem(self._logic)
        self._logic.SetMRMLScene(None)


class ThreeDView(View):
    def __init__(self, size=400):
        self._logic = _in_scene(slicer.vtkMRMLViewLogic())
        node = slicer.mrmlScene.GetSingletonNode("1", "vtkMRMLViewNode") or self._logic.AddViewNode("1")
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        managers = ("CameraDisplayableManager", "ModelDisplayableManager", "SegmentationsDisplayableManager3D")
        super().__init__(node, factory, managers, size)
        self.renderer.SetGradientBackground(True)
        self.renderer.SetBackground(node.GetBackgroundColor())
        self.renderer.SetBackground2(node.GetBackgroundColor2())

    def picture(self):
        self.renderer.ResetCameraClippingRange()
        return super().picture()

    def __exit__(self, *_):
        super().__exit__()
        self._logic.SetMRMLScene(None)
