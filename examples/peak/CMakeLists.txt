cmake_minimum_required(VERSION 3.20)
project(peak C)
add_compile_options(-O2)
add_executable(peak main.c peak.c)

enable_testing()
add_test(NAME silence COMMAND peak 0 2 -1)
add_test(NAME positive_gain COMMAND peak 3 2 0)
add_test(NAME negative_gain COMMAND peak -3 2 0)
