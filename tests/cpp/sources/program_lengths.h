#pragma once
uint32_t CoreLength();
