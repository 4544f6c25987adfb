add_executable(embed embed.cc)
fairledger_defaults(embed)
target_link_libraries(embed PRIVATE fairledger::ledger)
