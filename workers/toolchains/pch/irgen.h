#pragma once
#include "ast.h"
#include "ir.h"
