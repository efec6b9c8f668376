# Defines the target leapstat::leapstat, which Cargo builds. Use it through add_subdirectory.
cmake_minimum_required(VERSION 3.18)
project(leapstat LANGUAGES C)

include(cmake/rust_target.cmake)

set(LEAPSTAT_RUST_TARGET "" CACHE STRING "Rust's name for the target, if the C flags do not tell it")
find_program(LEAPSTAT_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
leapstat_choose_rust_target(target)

# Cargo's archive also has Rust's memcpy, sqrtf and soft-float routines, which would replace the
# program's own. So the library is made of this crate's object alone.
set(emitted "${CMAKE_CURRENT_BINARY_DIR}/${target}/leapstat${CMAKE_C_OUTPUT_EXTENSION}")
set(object "${CMAKE_CURRENT_BINARY_DIR}/leapstat${CMAKE_C_OUTPUT_EXTENSION}")

# It runs at each build, as only Cargo knows what the object depends on. The library takes a copy, as
# Cargo would not notice if a `clean` had removed the original.
add_custom_target(leapstat_cargo
  COMMAND "${LEAPSTAT_CARGO}" rustc --quiet --locked --release --crate-type staticlib
          --target "${target}" --target-dir "${CMAKE_CURRENT_BINARY_DIR}" -- "--emit=obj=${emitted}"
  COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${emitted}" "${object}"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  BYPRODUCTS "${object}"
  VERBATIM)

add_library(leapstat STATIC "${object}")
add_library(leapstat::leapstat ALIAS leapstat)
add_dependencies(leapstat leapstat_cargo)
set_target_properties(leapstat PROPERTIES LINKER_LANGUAGE C)
target_include_directories(leapstat INTERFACE include)

# Rust marks its objects' stack as not executable, and GNU ld then warns of each that is not marked.
if(target MATCHES "-none")
  target_link_options(leapstat INTERFACE "LINKER:-z,noexecstack")
endif()
