cmake_minimum_required(VERSION 3.20...4.0)
project(abm_sandwich LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Threads REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(_core NO_EXTRAS bindings.cpp counts.cpp workers.cpp)
target_link_libraries(_core PRIVATE Threads::Threads)
install(TARGETS _core DESTINATION abm_sandwich)
