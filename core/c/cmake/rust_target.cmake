# Chooses the Rust target whose code links with the project's C.

# Sets `result` to the microcontroller that the C compiler builds for, or to nothing if its flags do
# not name one. It sees the flags in CMAKE_C_FLAGS and those of earlier calls to add_compile_options.
function(leapstat_detect_rust_target result)
  separate_arguments(flags NATIVE_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
  get_directory_property(options COMPILE_OPTIONS)
  list(FILTER options INCLUDE REGEX "^(-m|--target=)")
  if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES "Clang")
    list(PREPEND flags "--target=${CMAKE_C_COMPILER_TARGET}")
  endif()
  execute_process(
    COMMAND "${CMAKE_C_COMPILER}" ${flags} ${options} -E "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/rust_target.c"
    OUTPUT_VARIABLE output ERROR_QUIET)
  string(REGEX MATCHALL "<<[^>]+>>" parts "${output}")
  string(REGEX REPLACE "[<>; ]" "" name "${parts}")
  set(${result} "${name}" PARENT_SCOPE)
endfunction()

# Sets `result` to LEAPSTAT_RUST_TARGET, or else to the target that is detected, or else to the host.
function(leapstat_choose_rust_target result)
  leapstat_detect_rust_target(detected)
  set(target "${LEAPSTAT_RUST_TARGET}")
  if(target)
    string(REGEX MATCH "eabi(hf)?$" named_abi "${target}")
    string(REGEX MATCH "eabi(hf)?$" detected_abi "${detected}")
    if(detected AND NOT named_abi STREQUAL detected_abi)
      message(FATAL_ERROR "LEAPSTAT_RUST_TARGET is ${target}, which passes floats in another way "
                          "than your C flags do. Unset it, or set it to ${detected}.")
    endif()
  elseif(detected)
    set(target "${detected}")
  elseif(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "The C flags name no chip that leapstat knows. Set LEAPSTAT_RUST_TARGET to Rust's "
                        "name for it, such as thumbv7em-none-eabi, or thumbv7em-none-eabihf for -mfloat-abi=hard.")
  else()
    execute_process(COMMAND "${LEAPSTAT_CARGO}" -vV OUTPUT_VARIABLE version)
    string(REGEX REPLACE ".*host: ([^\n]+).*" "\\1" target "${version}")
  endif()
  message(STATUS "leapstat: building for ${target}")
  set(${result} "${target}" PARENT_SCOPE)
endfunction()
