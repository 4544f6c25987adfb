include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_custom_command(OUTPUT fairledger.1.gz DEPENDS fairledger man_page.sh VERBATIM
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man_page.sh $<TARGET_FILE:fairledger> fairledger.1.gz)
add_custom_target(man_page ALL DEPENDS fairledger.1.gz)

install(TARGETS fairledger)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/fairledger.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME fairledger)
install(FILES fairledger.service DESTINATION lib/systemd/system)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME fairledger.conf)
install(FILES ../schemas/journal.capnp ../schemas/rpc.capnp DESTINATION ${CMAKE_INSTALL_DATADIR}/fairledger/schemas)
install(FILES ../README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES Containerfile DESTINATION ${CMAKE_INSTALL_DOCDIR}/packaging)
install(DIRECTORY kubernetes DESTINATION ${CMAKE_INSTALL_DOCDIR}/packaging)
install(FILES ../LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(DIRECTORY ../docs ../examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS PATTERN CMakeLists.txt EXCLUDE)

set(headers ${CMAKE_INSTALL_INCLUDEDIR}/fairledger)
set(config ${CMAKE_INSTALL_LIBDIR}/cmake/fairledger)
install(TARGETS fairledger_allocator fairledger_ledger fairledger_schemas EXPORT fairledger INCLUDES DESTINATION ${headers})
foreach(header IN LISTS PUBLIC_HEADERS)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ../${header} DESTINATION ${headers}/${folder})
endforeach()
install(EXPORT fairledger FILE targets.cmake NAMESPACE fairledger:: DESTINATION ${config})
write_basic_package_version_file(fairledger-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES fairledger-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/fairledger-config-version.cmake ../cmake/dependencies.cmake
        DESTINATION ${config})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The fairledger project")
set(CPACK_PACKAGE_DESCRIPTION "An allocator with weighted dominant resource fairness, and a tamper-evident journal of its
decisions or of another scheduler's history, with audits, replays and usage reports.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS tzdata)
# What a program that embeds the libraries is built with.
string(JOIN ", " CPACK_DEBIAN_PACKAGE_SUGGESTS cmake g++ capnproto libabsl-dev libarchive-dev libcapnp-dev libcsv-dev libfmt-dev
       librocksdb-dev libsimdjson-dev libspdlog-dev libssl-dev libtomlplusplus-dev libyaml-cpp-dev nlohmann-json3-dev zlib1g-dev)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/postinst)
include(CPack)
