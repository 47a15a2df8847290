cmake_minimum_required(VERSION 3.16.3...3.19.7 FATAL_ERROR)

project(Cephalo)

# The three addresses, and scm_url in Resources/Cephalo.json, await a public repository.
set(EXTENSION_HOMEPAGE "https://example.org/SlicerCephalo")
set(EXTENSION_ICONURL "https://example.org/SlicerCephalo/Resources/Cephalo.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/SlicerCephalo/docs/workspace.png")
set(EXTENSION_CATEGORY "Orthodontics")
set(EXTENSION_CONTRIBUTORS "The Cephalo project")
set(EXTENSION_DESCRIPTION "A lateral radiograph, 29 cephalometric landmarks, measurements and a skeletal class from a CBCT or a film. Research software, not a medical device.")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(cephalo)
add_subdirectory(CephCommon)
add_subdirectory(CephDRR)
add_subdirectory(CephLandmarks)
add_subdirectory(CephClassify)
add_subdirectory(Scripts)

install(
  FILES LICENSE NOTICE
  DESTINATION ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}/cephalo
  COMPONENT RuntimeLibraries
  )

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
