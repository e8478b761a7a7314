# Given as CMAKE_PROJECT_LLVM_INCLUDE: adds precompiled headers and a faster TableGen, without editing the tree.
set(CULPRIT_PCH_DIR "${CMAKE_CURRENT_LIST_DIR}")

function(culprit_precompile target header)
  target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${CULPRIT_PCH_DIR}/${header}.h>")
  # With a timestamp inside, ccache would miss on every rebuilt header.
  target_compile_options(${target} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
endfunction()

function(culprit_reuse library header)
  # Reusing a C++ header for a C file breaks CMake's generation step.
  get_target_property(sources ${library} SOURCES)
  get_target_property(folder ${library} SOURCE_DIR)
  list(FILTER sources INCLUDE REGEX "\\.c$")
  foreach(source ${sources})
    get_filename_component(source ${source} ABSOLUTE BASE_DIR ${folder})
    set_source_files_properties(${source} TARGET_DIRECTORY ${library} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  endforeach()
  target_precompile_headers(${library} REUSE_FROM culprit_${header})
endfunction()

function(culprit_inject)
  if(NOT TARGET LLVMSupport OR NOT TARGET intrinsics_gen)
    return()
  endif()
  get_target_property(own_headers LLVMSupport PRECOMPILE_HEADERS)
  if(own_headers)  # LLVM 23 brings its own
    return()
  endif()

  # LLVM's many small libraries share three headers.
  foreach(header support ir codegen)
    file(CONFIGURE OUTPUT ${CMAKE_BINARY_DIR}/culprit_${header}.cpp CONTENT "")
    add_library(culprit_${header} OBJECT EXCLUDE_FROM_ALL ${CMAKE_BINARY_DIR}/culprit_${header}.cpp)
    llvm_update_compile_flags(culprit_${header})
    culprit_precompile(culprit_${header} ${header})
  endforeach()
  foreach(generated intrinsics_gen vt_gen analysis_gen)
    if(TARGET ${generated})
      add_dependencies(culprit_ir ${generated})
      add_dependencies(culprit_codegen ${generated})
    endif()
  endforeach()
  get_property(libraries GLOBAL PROPERTY LLVM_LIBS)
  foreach(library ${libraries} LLVMTableGen llvm-tblgen)
    if(NOT TARGET ${library})
      continue()
    elseif(library MATCHES "^LLVM(.*CodeGen|SelectionDAG|AsmPrinter|GlobalISel|MIRParser)$")
      culprit_reuse(${library} codegen)
    elseif(library MATCHES "^LLVM(Core|Analysis|TransformUtils|ScalarOpts|ipo|Vectorize|.*InstCombine|Instrumentation|Coroutines|ObjCARCOpts|Passes|Linker|AsmParser|Bit(Reader|Writer)|Target|FrontendOpenMP)$")
      culprit_reuse(${library} ir)
    elseif(library MATCHES "^(LLVM(Support|MC.*|Object|DebugInfo.*|ProfileData|Remarks|TextAPI|Symbolize|BinaryFormat|TableGen)|llvm-tblgen)$")
      culprit_reuse(${library} support)
    endif()
  endforeach()

  # Clang's few large libraries have flags of their own, so each precompiles for itself.
  foreach(pair Basic:support Lex:support Driver:driver AST:ast Analysis:ast CodeGen:irgen
               Sema:sema Parse:sema Serialization:sema Frontend:sema)
    string(REPLACE ":" ";" pair ${pair})
    list(GET pair 0 library)
    list(GET pair 1 header)
    if(TARGET obj.clang${library})
      culprit_precompile(obj.clang${library} ${header})
    endif()
  endforeach()
endfunction()

# In a library that has C files, LLVM sets -fno-rtti and its like on each C++ file.
function(culprit_flags_of_each_source library result)
  get_target_property(sources ${library} SOURCES)
  get_target_property(folder ${library} SOURCE_DIR)
  list(FILTER sources INCLUDE REGEX "^[A-Za-z]+\\.cpp$")
  list(GET sources 0 source)
  get_property(flags SOURCE ${folder}/${source} TARGET_DIRECTORY ${library} PROPERTY COMPILE_FLAGS)
  set(${result} "${flags}" PARENT_SCOPE)
endfunction()

# At -O0 each file would generate its own copy of the headers' inline functions. Instead, one object holds them all.
# Those that nothing calls may name code that is not linked, so they must be dropped: hence hidden, and in programs only.
function(culprit_generate_inlines_once)
  if(LLVM_ENABLE_PROJECTS OR BUILD_SHARED_LIBS OR LLVM_BUILD_LLVM_DYLIB OR LLVM_LINK_LLVM_DYLIB OR LLVM_ENABLE_PLUGINS
     OR NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-O0" OR NOT TARGET LLVMSupport OR NOT TARGET intrinsics_gen)
    return()
  endif()
  foreach(library LLVMSupport LLVMCore LLVMCodeGen)
    get_target_property(owner ${library} PRECOMPILE_HEADERS_REUSE_FROM)
    if(NOT owner)
      set(owner ${library})
    elseif(NOT owner MATCHES "^culprit_")
      continue()
    endif()
    target_compile_options(${owner} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fpch-codegen>)
    set(source ${CMAKE_BINARY_DIR}/culprit_inlines_${library}.cpp)
    file(CONFIGURE OUTPUT ${source} CONTENT "")
    culprit_flags_of_each_source(${library} flags)
    target_sources(${library} PRIVATE ${source})
    set_source_files_properties(${source} TARGET_DIRECTORY ${library}
                                PROPERTIES COMPILE_FLAGS "${flags} -Xclang -building-pch-with-obj -fvisibility=hidden")
  endforeach()
  set_property(TARGET LLVMSupport APPEND PROPERTY INTERFACE_LINK_OPTIONS -Wl,--gc-sections)
endfunction()

# At -O0, TableGen takes minutes for each large table of X86 or AMDGPU. NVPTX's take less than optimising it would.
function(culprit_optimize_tablegen)
  if(LLVM_TARGETS_TO_BUILD STREQUAL "NVPTX" OR NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-O0")
    return()
  endif()
  foreach(target LLVMTableGen obj.LLVMTableGenBasic obj.LLVMTableGenCommon llvm-tblgen)
    if(TARGET ${target})
      target_compile_options(${target} PRIVATE -O1)
      set_target_properties(${target} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)  # they are compiled at -O0
    endif()
  endforeach()
endfunction()

cmake_language(DEFER CALL culprit_inject)
cmake_language(DEFER CALL culprit_generate_inlines_once)
cmake_language(DEFER CALL culprit_optimize_tablegen)
