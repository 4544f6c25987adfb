find_package(benchmark REQUIRED)
find_package(GTest REQUIRED)
include(GoogleTest)

# Tests take far longer to optimize than to run.
function(fairledger_test_defaults target)
  fairledger_defaults(${target})
  fairledger_join_sources(${target})
  target_compile_options(${target} PRIVATE -O0 $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  target_compile_definitions(${target} PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" BUILD_FOLDER="${PROJECT_BINARY_DIR}")
endfunction()

file(GLOB sources CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${sources})
fairledger_test_defaults(test_support)
target_compile_options(test_support PRIVATE -O1)  # the twins are slow by design
target_link_libraries(test_support PUBLIC fairledger::replay GTest::gmock_main nlohmann_json::nlohmann_json)

# The program NAME_tests, from the files that match `pattern`. The other arguments are what else it links.
function(fairledger_tests name pattern)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  add_executable(${name}_tests ${sources})
  fairledger_test_defaults(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE test_support ${ARGN})
  add_dependencies(${name}_tests fairledger embed)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST)
endfunction()

fairledger_tests(allocator allocator/*.cc)
fairledger_tests(ledger ledger/*.cc RocksDB::rocksdb-shared)
fairledger_tests(replay replay/*.cc)
fairledger_tests(daemon daemon/*.cc)
fairledger_tests(fuzz_input "fuzz/inputs_test.cc;fuzz/targets.cc" fairledger::daemon spdlog::spdlog)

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

# `./dev bench` builds these.
add_executable(cycle_bench EXCLUDE_FROM_ALL bench/cycle_bench.cc)
fairledger_defaults(cycle_bench)
target_link_libraries(cycle_bench PRIVATE fairledger::ledger benchmark::benchmark_main)

add_executable(store_bench EXCLUDE_FROM_ALL bench/store_bench.cc)
fairledger_defaults(store_bench)
target_link_libraries(store_bench PRIVATE fmt::fmt RocksDB::rocksdb-shared)
