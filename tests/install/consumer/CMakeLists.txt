cmake_minimum_required(VERSION 3.16)
project(consumer C)

find_package(offload 0.1 REQUIRED)

add_executable(shared run_job.c)
target_link_libraries(shared PRIVATE offload::offload)

add_executable(static run_job.c)
target_link_libraries(static PRIVATE offload::static)
