find_package(CLI11 REQUIRED)
fairledger_library(daemon PUBLIC fairledger::replay PRIVATE CLI11::CLI11)
set_source_files_properties(cli/command_line.cc PROPERTIES COMPILE_DEFINITIONS FAIRLEDGER_VERSION="${PROJECT_VERSION}")

add_executable(fairledger main.cc)
fairledger_defaults(fairledger)
target_link_libraries(fairledger PRIVATE fairledger::daemon)
set_target_properties(fairledger PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
