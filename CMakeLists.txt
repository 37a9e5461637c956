cmake_minimum_required(VERSION 3.22)
project(sonde VERSION 0.1.0 LANGUAGES C)

option(SONDE_FUZZ "Build the fuzzers; needs clang, and implies the sanitizers" OFF)
option(SONDE_SANITIZE "Build with ASan and UBSan" OFF)
option(SONDE_TESTS "Build the unit tests and the tests' helper programs" OFF)
option(SONDE_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Assertions stay on: a tracer that stops is better than one that prints a wrong number.
set(CMAKE_C_FLAGS_RELEASE "-O2")

add_compile_definitions(_GNU_SOURCE SONDE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
                    -Wundef -Wvla -Wwrite-strings -Wpointer-arith -Wimplicit-fallthrough)
if(SONDE_WERROR)
  add_compile_options(-Werror)
endif()
if(SONDE_SANITIZE OR SONDE_FUZZ)
  add_compile_options(-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libbpf libelf libdw zlib)
find_library(DEMANGLER iberty REQUIRED)

include(cmake/collectors.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "\\.bpf\\.c$|/src/cli/")
add_library(sonde_core STATIC ${core_sources})
target_include_directories(sonde_core PUBLIC src)
target_link_libraries(sonde_core PUBLIC PkgConfig::LIBRARIES ${DEMANGLER})
include(cmake/constants.cmake)

file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(sonde ${command_sources})
target_link_libraries(sonde PRIVATE sonde_core)

if(SONDE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SONDE_FUZZ OR SONDE_TESTS)
  add_subdirectory(tests/fuzz)
endif()
