set(CAPNPC_SRC_PREFIX ${PROJECT_SOURCE_DIR})
set(CAPNPC_OUTPUT_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${CAPNPC_OUTPUT_DIR}/schemas)
capnp_generate_cpp(sources headers journal.capnp derived.capnp)

add_library(fairledger_schemas STATIC ${sources})
add_library(fairledger::schemas ALIAS fairledger_schemas)
target_include_directories(fairledger_schemas SYSTEM PUBLIC $<BUILD_INTERFACE:${CAPNPC_OUTPUT_DIR}>)
target_link_libraries(fairledger_schemas PUBLIC CapnProto::capnp)
