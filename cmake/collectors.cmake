# Collectors are BPF C. clang builds them here and the binary carries the result, so nothing is
# compiled at run time. They declare the kernel types they use, so any machine can build them.
find_program(SONDE_CLANG clang REQUIRED)

set(collector_flags
    -target bpf -mcpu=v3 -O2 -g -ffreestanding -fno-stack-protector -Wall -Wextra -Wshadow
    -Wno-unused-parameter -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=.
    -I${PROJECT_SOURCE_DIR}/src -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
list(TRANSFORM LIBRARIES_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE collector_includes)
if(SONDE_WERROR)
  list(APPEND collector_flags -Werror)
endif()

# Builds `source`, and gives `embedder` the object's path as the macro COLLECTOR_OBJECT.
function(embed_collector source embedder)
  get_filename_component(name ${source} NAME_WLE)
  set(object ${PROJECT_BINARY_DIR}/${name}.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${SONDE_CLANG} ${collector_flags} ${collector_includes} -MD -MF ${object}.d
            -c ${PROJECT_SOURCE_DIR}/${source} -o ${object}
    DEPENDS ${source}
    DEPFILE ${object}.d
    COMMENT "Building collector ${source}"
    VERBATIM)
  set_source_files_properties(${embedder} PROPERTIES
    OBJECT_DEPENDS ${object} COMPILE_DEFINITIONS "COLLECTOR_OBJECT=\"${object}\"")
endfunction()

embed_collector(src/io/collectors/io.bpf.c src/io/collector.c)
