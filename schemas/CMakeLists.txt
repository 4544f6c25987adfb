set(CAPNPC_SRC_PREFIX ${PROJECT_SOURCE_DIR})
set(CAPNPC_OUTPUT_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${CAPNPC_OUTPUT_DIR}/schemas)

# The library fairledger::NAME, from the schemas that follow it.
function(fairledger_schemas name)
  capnp_generate_cpp(sources headers ${ARGN})
  add_library(fairledger_${name} STATIC ${sources})
  add_library(fairledger::${name} ALIAS fairledger_${name})
  set_target_properties(fairledger_${name} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(fairledger_${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${CAPNPC_OUTPUT_DIR}>)
endfunction()

fairledger_schemas(schemas journal.capnp derived.capnp)
target_link_libraries(fairledger_schemas PUBLIC CapnProto::capnp)
if(FAIRLEDGER_PROGRAM)
  fairledger_schemas(rpc rpc.capnp)
  target_link_libraries(fairledger_rpc PUBLIC fairledger::schemas CapnProto::capnp-rpc)
endif()
