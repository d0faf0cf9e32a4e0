# The target prof::prof, for add_subdirectory and FetchContent. The tests are the Makefile's job.
cmake_minimum_required(VERSION 3.14...3.25)

if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_CURRENT_BINARY_DIR)
    message(FATAL_ERROR "Building here would overwrite prof's Makefile: use cmake -B build")
endif()

file(STRINGS prof.h VERSION REGEX "^#define PROF_VERSION ")
string(REGEX MATCH "[0-9.]+" VERSION "${VERSION}")
project(prof VERSION ${VERSION} LANGUAGES NONE)

add_library(prof INTERFACE)
add_library(prof::prof ALIAS prof)
target_include_directories(prof INTERFACE "${PROJECT_SOURCE_DIR}")
target_link_libraries(prof INTERFACE $<$<PLATFORM_ID:Linux>:-pthread>)

# The same files as make install, unless prof is part of another project.
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    configure_file(packaging/prof-config-version.cmake.in prof-config-version.cmake @ONLY)
    # cmake --install --prefix can still change the prefix, so prof.pc is written only then.
    install(CODE "
        set(VERSION ${VERSION})
        get_filename_component(PREFIX \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
        configure_file(\"${PROJECT_SOURCE_DIR}/packaging/prof.pc.in\"
                       \"${PROJECT_BINARY_DIR}/prof.pc\" @ONLY)")
    install(FILES prof.h prof_impl.h DESTINATION include)
    install(FILES "${PROJECT_BINARY_DIR}/prof.pc" DESTINATION share/pkgconfig)
    install(FILES packaging/prof-config.cmake "${PROJECT_BINARY_DIR}/prof-config-version.cmake"
            DESTINATION share/cmake/prof)
    install(FILES LICENSE DESTINATION share/doc/prof)
endif()
