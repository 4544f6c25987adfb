find_package(benchmark REQUIRED)
find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS allocator/*.cc daemon/*.cc ledger/*.cc replay/*.cc support/*.cc)
add_executable(fairledger_tests ${sources})
fairledger_defaults(fairledger_tests)
# Tests take far longer to optimize than to run.
target_compile_options(fairledger_tests PRIVATE -O0)
target_compile_definitions(fairledger_tests PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" BUILD_FOLDER="${PROJECT_BINARY_DIR}")
target_link_libraries(fairledger_tests PRIVATE fairledger::replay GTest::gmock_main nlohmann_json::nlohmann_json
                                               RocksDB::rocksdb-shared gmpxx gmp)
add_dependencies(fairledger_tests fairledger embed)
gtest_discover_tests(fairledger_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600)

add_executable(cycle_bench bench/cycle_bench.cc)
fairledger_defaults(cycle_bench)
target_link_libraries(cycle_bench PRIVATE fairledger::ledger benchmark::benchmark_main)
