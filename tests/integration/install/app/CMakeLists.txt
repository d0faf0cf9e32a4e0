# A user's project. It fetches prof if it is given a repository, and else finds it installed.
cmake_minimum_required(VERSION 3.14)
project(app C)

if(REPOSITORY)
    include(FetchContent)
    FetchContent_Declare(prof GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
    FetchContent_MakeAvailable(prof)
else()
    find_package(prof ${WANTED_VERSION} REQUIRED)
endif()

add_executable(app main.c prof.c)
target_link_libraries(app PRIVATE prof::prof)
install(TARGETS app)
