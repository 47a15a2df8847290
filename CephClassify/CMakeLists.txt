slicerMacroBuildScriptedModule(
  NAME CephClassify
  SCRIPTS
    CephClassify.py
    CephClassifyLib/__init__.py
    CephClassifyLib/labels.py
    CephClassifyLib/logic.py
    CephClassifyLib/measurement_box.py
    CephClassifyLib/output_box.py
    CephClassifyLib/outputs.py
    CephClassifyLib/selftest.py
    CephClassifyLib/shape.py
    CephClassifyLib/widget.py
  RESOURCES
    Resources/Icons/CephClassify.png
    Resources/UI/CephClassify.ui
  WITH_GENERIC_TESTS
  )
