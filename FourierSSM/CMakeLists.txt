# Testing/slicer_module/test_slicer_extension.py checks that every file is listed.
slicerMacroBuildScriptedModule(
  NAME FourierSSM
  SCRIPTS
    FourierSSM.py
    FourierSSMSlicer/__init__.py
    FourierSSMSlicer/dependencies.py
    FourierSSMSlicer/job.py
    FourierSSMSlicer/logic/__init__.py
    FourierSSMSlicer/logic/cohort.py
    FourierSSMSlicer/logic/demo.py
    FourierSSMSlicer/logic/exploring.py
    FourierSSMSlicer/logic/loading.py
    FourierSSMSlicer/logic/record.py
    FourierSSMSlicer/logic/results.py
    FourierSSMSlicer/logic/segmenting.py
    FourierSSMSlicer/logic/training.py
    FourierSSMSlicer/panel/__init__.py
    FourierSSMSlicer/panel/batchTab.py
    FourierSSMSlicer/panel/buildTab.py
    FourierSSMSlicer/panel/caseSource.py
    FourierSSMSlicer/panel/checkList.py
    FourierSSMSlicer/panel/exploreTab.py
    FourierSSMSlicer/panel/form.py
    FourierSSMSlicer/panel/modeSliders.py
    FourierSSMSlicer/panel/resultBox.py
    FourierSSMSlicer/panel/segmentTab.py
    FourierSSMSlicer/panel/session.py
    FourierSSMSlicer/panel/settings.py
    FourierSSMSlicer/panel/views.py
    FourierSSMSlicer/panel/watch.py
    FourierSSMSlicer/panel/widgets.py
    FourierSSMSlicer/scene/__init__.py
    FourierSSMSlicer/scene/display.py
    FourierSSMSlicer/scene/frame.py
    FourierSSMSlicer/scene/links.py
    FourierSSMSlicer/scene/segments.py
    FourierSSMSlicer/selfTest.py
  RESOURCES
    Resources/Icons/FourierSSM.png
    Resources/Scripts/SegmentBatch.py
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT FourierSSM.py)
endif()
