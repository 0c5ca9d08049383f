# Shortens llama.cpp's build. The inference code (ggml, llama) keeps its release flags.
function(optimise_lightly)
    # Images and audio: linked into the server, never run by the benchmarks.
    target_compile_options(mtmd PRIVATE -O0)
    foreach(target llama-common server-context llama-server-impl cpp-httplib)
        target_compile_options(${target} PRIVATE -O1)
    endforeach()
endfunction()

cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL optimise_lightly)
