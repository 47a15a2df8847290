slicerMacroBuildScriptedModule(
  NAME CephaloScripts
  SCRIPTS
    batch.py
    command.py
    train.py
  WITH_SUBDIR
  )
