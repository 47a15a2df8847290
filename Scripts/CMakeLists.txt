slicerMacroBuildScriptedModule(
  NAME CephaloScripts
  SCRIPTS
    batch.py
    train.py
  WITH_SUBDIR
  )
