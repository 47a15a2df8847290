slicerMacroBuildScriptedModule(
  NAME CephDRR
  SCRIPTS
    CephDRR.py
    CephDRRLib/__init__.py
    CephDRRLib/logic.py
    CephDRRLib/selftest.py
    CephDRRLib/widget.py
  RESOURCES
    Resources/Icons/CephDRR.png
    Resources/UI/CephDRR.ui
  WITH_GENERIC_TESTS
  )
