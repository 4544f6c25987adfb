find_package(benchmark REQUIRED)
find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS allocator/*.cc daemon/*.cc ledger/*.cc replay/*.cc support/*.cc)
add_executable(fairledger_tests ${sources} fuzz/inputs_test.cc fuzz/targets.cc)
fairledger_defaults(fairledger_tests)
# Tests take far longer to optimize than to run.
target_compile_options(fairledger_tests PRIVATE -O0)
target_compile_definitions(fairledger_tests PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" BUILD_FOLDER="${PROJECT_BINARY_DIR}")
target_link_libraries(fairledger_tests PRIVATE fairledger::daemon GTest::gmock_main nlohmann_json::nlohmann_json spdlog::spdlog
                                               RocksDB::rocksdb-shared gmpxx gmp)
add_dependencies(fairledger_tests fairledger embed)
gtest_discover_tests(fairledger_tests DISCOVERY_MODE PRE_TEST )

# `./dev fuzz` builds it, with clang.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/fuzzer.cc fuzz/targets.cc)
fairledger_defaults(fuzzer)
target_link_libraries(fuzzer PRIVATE fairledger::daemon spdlog::spdlog -fsanitize=fuzzer)

add_executable(rpc_client tools/rpc_client.cc)
fairledger_defaults(rpc_client)
target_link_libraries(rpc_client PRIVATE fairledger::ledger fairledger::rpc CapnProto::capnp-json)

# Those that drive a daemon or a browser. Debian's Python is the one that has Selenium.
file(GLOB scripts CONFIGURE_DEPENDS live/*_test.py)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  add_test(NAME live.${name} COMMAND /usr/bin/python3 -B -m unittest -v ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/live)
  set_tests_properties(live.${name} PROPERTIES ENVIRONMENT BUILD_FOLDER=${PROJECT_BINARY_DIR} )
endforeach()

add_executable(cycle_bench bench/cycle_bench.cc)
fairledger_defaults(cycle_bench)
target_link_libraries(cycle_bench PRIVATE fairledger::ledger benchmark::benchmark_main)

add_executable(store_bench bench/store_bench.cc)
fairledger_defaults(store_bench)
target_link_libraries(store_bench PRIVATE fmt::fmt RocksDB::rocksdb-shared)
