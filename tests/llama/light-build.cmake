# Shortens llama.cpp's build. Images and audio are linked into the server, but no benchmark runs them.
cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL target_compile_options mtmd PRIVATE -O0)
