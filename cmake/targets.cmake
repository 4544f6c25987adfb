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

# The library fairledger::NAME, from the .cc files in and below the current folder. The other arguments are what it
# links.
function(fairledger_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(fairledger_${name} STATIC ${sources})
  add_library(fairledger::${name} ALIAS fairledger_${name})
  set_target_properties(fairledger_${name} PROPERTIES EXPORT_NAME ${name})
  fairledger_defaults(fairledger_${name})
  target_link_libraries(fairledger_${name} ${ARGN})
endfunction()
