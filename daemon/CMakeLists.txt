find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)


fairledger_library(daemon
  PUBLIC fairledger::replay
  PRIVATE fairledger::rpc absl::strings csv Boost::url CLI11::CLI11 CURL::libcurl nlohmann_json::nlohmann_json OpenSSL::SSL
          prometheus-cpp::core spdlog::spdlog tomlplusplus::tomlplusplus ZLIB::ZLIB)
# The program's time goes into the libraries below it. Here -O2 would only make the build half as long again.
target_compile_options(fairledger_daemon PRIVATE $<$<CONFIG:Release>:-O1>)
# Flags are read once, so optimizing CLI11 would only lengthen the build.
set_source_files_properties(cli/command_line.cc PROPERTIES COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS FAIRLEDGER_VERSION="${PROJECT_VERSION}")

# GCC takes the private types in an included file's coroutines for a mistake.
set_source_files_properties(http/server.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
file(GLOB assets CONFIGURE_DEPENDS render/html/assets/*)
list(APPEND assets ${CHART_JS})
add_custom_command(OUTPUT assets.cc DEPENDS ${assets} ${PROJECT_SOURCE_DIR}/cmake/embed_assets.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DFILES=${assets}" -DOUTPUT=assets.cc -P ${PROJECT_SOURCE_DIR}/cmake/embed_assets.cmake)
target_sources(fairledger_daemon PRIVATE assets.cc)

add_executable(fairledger main.cc)
fairledger_defaults(fairledger)
target_link_libraries(fairledger PRIVATE fairledger::daemon)
set_target_properties(fairledger PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
