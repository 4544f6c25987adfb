add_executable(embed embed.cc)
fairledger_defaults(embed)
target_link_libraries(embed PRIVATE fairledger::ledger)

add_executable(framework framework.cc)
fairledger_defaults(framework)
target_link_libraries(framework PRIVATE fairledger::rpc)
