# Given as CMAKE_PROJECT_LLVM_INCLUDE: makes the build cheaper, without editing the tree.
set(CULPRIT_PCH_DIR "${CMAKE_CURRENT_LIST_DIR}")
foreach(part archives headers inlines tablegen)
  include(${CULPRIT_PCH_DIR}/${part}.cmake)
endforeach()

cmake_language(DEFER CALL culprit_add_headers)
cmake_language(DEFER CALL culprit_generate_inlines_once)
cmake_language(DEFER CALL culprit_optimize_tablegen)
cmake_language(DEFER CALL culprit_thin_archives)
