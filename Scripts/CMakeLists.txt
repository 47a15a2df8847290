slicerMacroBuildScriptedModule(
  NAME CephaloScripts
  SCRIPTS
    batch.py
  WITH_SUBDIR
  )
