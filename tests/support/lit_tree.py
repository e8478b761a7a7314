"""The files that let a history pass for LLVM's tree: the real lit, one suite, and tools that are scripts."""

from pathlib import Path

import lit

LIT = Path(lit.__file__).parent
TREE = {
    **{f"llvm/utils/lit/lit/{path.relative_to(LIT)}": path.read_text() for path in LIT.rglob("*.py")},
    "llvm/utils/lit/lit.py": "from lit.main import main\nif __name__ == '__main__':\n    main()\n",
    "llvm/test/lit.site.cfg.py.in": """@LIT_SITE_CFG_IN_HEADER@
config.tools, config.unknown = "@LLVM_TOOLS_DIR@", @A_SETTING_OF_THE_FUTURE@
lit_config.load_config(config, "@LLVM_SOURCE_DIR@/test/lit.cfg.py")
""",
    "llvm/test/lit.cfg.py": """import lit.formats
config.name, config.suffixes, config.test_format = "LLVM", [".ll"], lit.formats.ShTest()
config.environment["PATH"] = config.tools + ":" + config.environment["PATH"]
config.substitutions.append(("%compile", "llc"))
""",
    "llvm/CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
project(LLVM NONE)
foreach(tool llc opt llvm-as)
  add_custom_target(${tool} COMMAND cat ${CMAKE_SOURCE_DIR}/../tool.sh ${CMAKE_SOURCE_DIR}/../stamp > ${tool}.sh
    COMMAND install -D ${tool}.sh bin/${tool})
endforeach()
""",
}
