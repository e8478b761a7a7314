#pragma once
#include "ast.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Sema/Sema.h"
