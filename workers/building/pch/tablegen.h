#pragma once
#include "support.h"
#include "llvm/TableGen/Error.h"
#include "llvm/TableGen/Record.h"
