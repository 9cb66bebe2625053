cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(FourierSSM)

set(EXTENSION_CONTRIBUTORS "The FourierSSM contributors")
set(EXTENSION_DESCRIPTION "Learns a statistical shape model from a few labelled scans, then segments, measures and compares new ones, with no GPU.")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

# The addresses here and in FourierSSM.json are placeholders. The Extensions Index reads them as text: use no variables.
set(EXTENSION_HOMEPAGE "https://example.org/SlicerFourierSSM")
set(EXTENSION_ICONURL "https://example.org/SlicerFourierSSM/Resources/FourierSSM.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/SlicerFourierSSM/docs/images/slicer-segment.jpg https://example.org/SlicerFourierSSM/docs/images/slicer-explore.jpg")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(FourierSSM)
add_subdirectory(FourierSSMLib)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
