# What all of our own targets have in common.
function(fairledger_defaults target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Designated initializers leave fields out on purpose.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wno-missing-field-initializers
                                           $<$<BOOL:${FAIRLEDGER_WERROR}>:-Werror>)
  # GCC 12's optimizer warns falsely of every moved std::variant, and of joined strings (its bugs 80635 and 105329).
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-restrict>)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
endfunction()

# For the libraries that simulate. At -O2, GCC would soon stop inlining in a large unit, and would leave the loops over
# sets of nodes and the columns of a division unvectorized.
function(fairledger_optimize target)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_compile_options(${target} PRIVATE -ftree-vectorize --param=inline-unit-growth=200 --param=max-inline-insns-auto=30)
  endif()
endfunction()

# Compiles the target's sources as one unit for each room, with its subfolders, since most of a file's time goes into
# the libraries' headers and templates. So a private name must be unique within its room.
function(fairledger_join_sources target)
  if(NOT FAIRLEDGER_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(REGEX MATCH "^[^/]+/([^/]+)/" folders "${path}")
    set(room "${CMAKE_MATCH_1}")
    if(path MATCHES "/kubernetes/")  # it is as large as the rest of its room
      set(room kubernetes)
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "room_${room}")
  endforeach()
endfunction()

# The library fairledger::NAME, from the .cc files in and below the current folder. The other arguments are what it
# links.
function(fairledger_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(fairledger_${name} STATIC ${sources})
  add_library(fairledger::${name} ALIAS fairledger_${name})
  set_target_properties(fairledger_${name} PROPERTIES EXPORT_NAME ${name})
  fairledger_defaults(fairledger_${name})
  fairledger_join_sources(fairledger_${name})
  target_link_libraries(fairledger_${name} ${ARGN})
endfunction()
