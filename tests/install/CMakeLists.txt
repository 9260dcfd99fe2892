# The example, as a project that finds an installed evtrace. .ci/install builds it.
cmake_minimum_required(VERSION 3.10)
project(runtime C CXX)

find_package(evtrace 99 QUIET)
if(evtrace_FOUND)
  message(FATAL_ERROR "evtrace claims a version that it does not have")
endif()
find_package(evtrace 0.1 REQUIRED)
find_library(DRIVER libcuda.so.1)
find_path(CUDA_INCLUDE cuda.h)
include_directories(SYSTEM "${CUDA_INCLUDE}")

foreach(language c cc)
  configure_file("${SOURCE}" runtime.${language} COPYONLY)
  add_executable(cmake-${language}-shared runtime.${language})
  add_executable(cmake-${language}-static runtime.${language})
  target_link_libraries(cmake-${language}-shared evtrace::evtrace "${DRIVER}")
  target_link_libraries(cmake-${language}-static evtrace::static "${DRIVER}")
endforeach()

add_custom_target(version ALL evtrace::command --version)
