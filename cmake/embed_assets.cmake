# cmake -DFILES=a;b -DOUTPUT=assets.cc -P embed_assets.cmake defines what daemon/render/formats/markup.h declares.
set(entries "")
foreach(path IN LISTS FILES)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND entries "{\"${name}\", R\"asset(${text})asset\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"daemon/render/formats/markup.h\"
const std::map<std::string_view, std::string_view>& fairledger::render::html::assets() {
static const std::map<std::string_view, std::string_view> all{${entries}};
return all;
}
")
