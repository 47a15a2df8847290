slicerMacroBuildScriptedModule(
  NAME CephLandmarks
  SCRIPTS
    CephLandmarks.py
    CephLandmarksLib/__init__.py
    CephLandmarksLib/logic.py
    CephLandmarksLib/selftest.py
    CephLandmarksLib/widget.py
  RESOURCES
    Resources/Icons/CephLandmarks.png
    Resources/UI/CephLandmarks.ui
  WITH_GENERIC_TESTS
  )
