# Builds the tests as a user's project would. `.ci/c` configures it for each machine.
cmake_minimum_required(VERSION 3.18)
project(leapstat_tests LANGUAGES C)

add_subdirectory(.. leapstat)
link_libraries(leapstat::leapstat)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
add_link_options(-Wl,--fatal-warnings)

set(portable behaviour.c clocks.c race.c saving.c windows.c)

if(CMAKE_CROSSCOMPILING)
  add_compile_options(-Os -ffreestanding -ffunction-sections -fdata-sections)
  add_link_options(-nostdlib -Wl,--gc-sections -T "${CMAKE_CURRENT_SOURCE_DIR}/cortex_m.ld")
  link_libraries(gcc)
  add_executable(tests ${portable} cortex_m.c string.c)
  add_executable(bucket_only bucket_only.c)
else()
  add_link_options(-pthread)
  add_executable(tests ${portable} host.c)
endif()
