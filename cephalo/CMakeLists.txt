file(GLOB_RECURSE scripts RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.py)
file(GLOB_RECURSE resources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS data/*)

slicerMacroBuildScriptedModule(
  NAME CephaloLibrary
  SCRIPTS ${scripts}
  RESOURCES ${resources}
  WITH_SUBDIR
  )
